"""The generator interface, the model folder format and the networks behind them."""
