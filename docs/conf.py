"""Sphinx's settings. The pages are plain Markdown, so that they also read well in the repository."""

import re
from importlib.metadata import version as installed_version

project = html_title = "ogive"
release = installed_version("ogive")
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

html_theme = "furo"
html_static_path = ["site.css"]
html_css_files = ["site.css"]
html_show_copyright = False
html_show_sourcelink = False
html_copy_source = False

myst_heading_anchors = 3
# Dashes only: a quoted value must stay as one would type it.
smartquotes_action = "D"
# Docstrings mark code with single backticks, as Markdown does.
default_role = "literal"

autodoc_member_order = "bysource"
autodoc_typehints = "none"
# The other ways to show attributes drop the closing underscore of `coef_`, or list a property twice.
napoleon_custom_sections = [("Attributes", "params_style")]
napoleon_use_param = False
napoleon_use_rtype = False
toc_object_entries_show_parents = "hide"


def add_navigation(app, name, source):
    """Make the sidebar from the sections of the index, and the pages that start their tables' rows."""
    if name != "index":
        return
    for section in source[0].split("\n## ")[1:]:
        caption = section.partition("\n")[0]
        pages = re.findall(r"(?m)^\| \[.+?\]\((\S+)\.md\)", section)
        source[0] += "\n".join(["\n```{toctree}", ":hidden:", f":caption: {caption}", "", *pages, "```\n"])


def setup(app):
    app.connect("source-read", add_navigation)
