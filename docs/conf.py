"""Build the site with `sphinx-build -W docs build/html`."""

import hybridagg

project = "hybridagg"
release = hybridagg.__version__

extensions = ["myst_parser", "sphinx.ext.autodoc"]
myst_heading_anchors = 3
default_role = "code"

autodoc_default_options = {"members": True}
autodoc_member_order = "bysource"
autodoc_preserve_defaults = True
autodoc_typehints = "none"
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"hybridagg {release}"
html_static_path = html_css_files = ["site.css"]
html_show_copyright = False


def headings_to_rubrics(app, what, name, obj, options, lines):
    """Napoleon would read the prose and the example after a "Parameters" list as parameters."""
    for i in range(1, len(lines)):
        if set(lines[i]) == {"-"}:
            lines[i - 1], lines[i] = f".. rubric:: {lines[i - 1]}", ""


def setup(app):
    app.connect("autodoc-process-docstring", headings_to_rubrics)
