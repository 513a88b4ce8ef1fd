"""What a failure on a GPU needs beside its verdict."""
