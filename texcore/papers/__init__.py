"""The three papers: the config, studies, figures and claims of each. The library imports nothing from here."""
