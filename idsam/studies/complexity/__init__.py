"""When dropout helps: measures of complexity, and the study that uses them."""
