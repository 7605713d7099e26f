"""The one path from a document to its diagnostics, shared by the editor and CI."""
