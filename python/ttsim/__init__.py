"""Tells the ttsim simulator what a TT-NN program is doing. On a card, or under another simulator, it does nothing."""
