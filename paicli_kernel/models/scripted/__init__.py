"""A stand-in model, and a server that offers any model over HTTP. An `Agent` never imports it."""
