"""Speed, as ratios to what a maintainer does without the bot. See docs/benchmarks.md."""
