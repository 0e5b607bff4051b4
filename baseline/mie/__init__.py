"""The five extractors of Zhang et al. (ACL 2020)."""
