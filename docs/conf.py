"""Build the site with `sphinx-build -W docs build/html`."""

import hybridagg

project = "hybridagg"
release = hybridagg.__version__

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_heading_anchors = 3
default_role = "code"

autodoc_default_options = {"members": True}
autodoc_member_order = "bysource"
autodoc_typehints = "none"
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"hybridagg {release}"
html_show_copyright = False
