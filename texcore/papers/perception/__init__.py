"""The perception paper (de Paolis et al. 2026): whether CNNs, ViTs and participants organise textures alike."""
