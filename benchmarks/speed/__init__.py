"""Times tfdata-lsp in turns with Ruff, ty and jedi-language-server. See docs/speed.md."""
