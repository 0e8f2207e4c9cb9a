"""The batik paper (Muslimin B, Rachmadani and Rudito): three backbones under a linear probe."""
