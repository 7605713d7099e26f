"""One module per rule: pipelines in, findings and fixes out."""
