"""Takes the libraries' own file formats apart, without their native code."""
