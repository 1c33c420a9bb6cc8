"""The methods that the HSRNN paper compares itself with, on TF-IDF features."""
