"""Settings for `make docs`."""

project = html_title = "Watchbill"
extensions = ["myst_parser"]
exclude_patterns = ["examples"]
html_theme = "furo"
html_show_copyright = False
myst_heading_anchors = 4
# The examples use Go templates and CEL, which the highlighter does not know.
suppress_warnings = ["misc.highlighting_failure"]
