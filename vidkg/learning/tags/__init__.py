"""Multi-label annotation by sparse coding (after Huang et al. 2011, and Wang et al. 2009)."""
