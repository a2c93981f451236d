"""An HTTP server with LibreTranslate's API. It requires the `serve` extra."""
