"""Computing under the split key: the cloud holds ciphertexts, and a researcher helps blindly."""
