"""Complex events from related examples (after Wu and Guo 2016, and Xu et al., CVPR 2014)."""
