"""The survey (Scabini et al. 2025): which frozen ViT gives the best texture features, and at what cost."""
