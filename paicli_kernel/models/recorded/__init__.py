"""Recording a real model, and replaying it. An `Agent` never imports it."""
