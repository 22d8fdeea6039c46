package main

import "testing"

func TestBatchesAndWavesAreMeasured(t *testing.T) { quickly(t, "-run", "^megakernel/") }
