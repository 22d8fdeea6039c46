package main

import "testing"

func TestSearchesAgreeWithPlainGo(t *testing.T) {
	quickly(t, "-peers=false", "-run", "^graph/bfs/(kronecker|directed-uniform)")
}
