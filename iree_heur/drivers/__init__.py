"""What runs the passes and the stock tools together."""
