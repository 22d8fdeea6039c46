package main

import "testing"

func TestTheDispatchMeasuresRun(t *testing.T) { quickly(t, "-peers=false", "-run", "^dispatch/") }
