package gpu

import "time"

// Heartbeat configures how a frozen worker process is detected. The zero value works.
//
// A worker sends heartbeats whatever its device is doing, so a long kernel does not make it look frozen. A
// silent worker that is using a core, or waiting for one, is given a further minute.
type Heartbeat struct {
	// Interval is the time between heartbeats. The default is a tenth of Limit.
	Interval time.Duration
	// Limit is the silence after which the worker is killed, and its device
	// lost. The default is 3 seconds, or three intervals if that is longer.
	Limit time.Duration
}
