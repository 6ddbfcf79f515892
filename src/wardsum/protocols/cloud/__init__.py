"""Owners upload ciphertexts, the cloud adds them, and a researcher gets a declared release.

The cloud learns the dictionary, the size of each upload and each query. A researcher learns its
release. Together they could decrypt everything stored, as could the cloud with the key's dealer.
"""
