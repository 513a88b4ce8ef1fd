from concurrent.futures import ThreadPoolExecutor

from torch_repro.builds import installer as download_turns
from torch_repro.builds.installer import DownloadTurns


def order_of(turns, layers):
    order = []

    def download(layer):
        with turns.take(layer):
            order.append(layer)

    with ThreadPoolExecutor(len(layers)) as pool:
        list(pool.map(download, layers))
    return order


def test_the_layer_that_was_put_first_overtakes_those_that_asked_before_it(monkeypatch):
    monkeypatch.setattr(download_turns, "HEAD_START_SECONDS", 60)
    turns = DownloadTurns()
    turns.put_first("reported")
    assert order_of(turns, ["stable", "nightly", "reported"])[0] == "reported"


def test_the_others_go_on_if_it_never_asks(monkeypatch):
    monkeypatch.setattr(download_turns, "HEAD_START_SECONDS", 0.01)
    turns = DownloadTurns()
    turns.put_first("reported")
    assert order_of(turns, ["stable"]) == ["stable"]
