"""The ensemble of the paper.

Ziazet, Boudreau, Jaumard and Duong, "Addressing RouteNet scalability through input and output design".
"""
