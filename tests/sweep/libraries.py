"""A Finding about a library."""

from tests.comment.samples import finding, run

MAIN = "0.7.4.post0.dev20261220120000+g1a2b3c4"
FIXED_ON_MAIN = finding(
    "fixed",
    runs=[
        run(f"{sign}2.5.1", libraries={"kornia": version})
        for sign, version in (("+", "0.6.12"), ("x", "0.7.4"), ("+", MAIN))
    ],
    library={
        "name": "kornia",
        "torch": "2.5.1",
        "latest": "0.7.4",
        "introduced": {"last_good": "0.6.12", "first_bad": "0.7.4"},
        "gone": {"last_bad": "0.7.4", "first_without": MAIN},
    },
)
