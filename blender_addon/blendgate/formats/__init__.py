"""Files other than .blend: exports and photographs."""
