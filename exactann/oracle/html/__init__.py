"""An audit's report as a web page."""
