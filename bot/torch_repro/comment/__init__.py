"""From a Finding to Markdown in which a stranger's text stays text."""
