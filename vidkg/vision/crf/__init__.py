"""Energies over the labels of a picture's pixels, and the one graph-cut solver that lowers them."""

from vidkg.vision.crf.energy import Cliques, Energy, Labels, Planes
from vidkg.vision.crf.solver import cut, expand
from vidkg.vision.crf.terms import Transition, contrast_weights, costs_of, robust_cliques

__all__ = [
    "Cliques",
    "Energy",
    "Labels",
    "Planes",
    "Transition",
    "contrast_weights",
    "costs_of",
    "cut",
    "expand",
    "robust_cliques",
]
