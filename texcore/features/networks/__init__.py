"""The code that needs torch. Other packages import these modules only when they load a network."""
