package main

import "testing"

func TestTheObserversMeasureRuns(t *testing.T) { quickly(t, "-peers=false", "-run", "^observe/") }
