package main

import (
	"io"
	"os"
	"runtime"
	"sync"
	"time"

	"github.com/mattn/go-isatty"
	"github.com/rs/zerolog"
)

// hasColour follows no-color.org. Windows' older console would show the codes.
func hasColour(w io.Writer) bool {
	if watched, ok := w.(*watchedWriter); ok {
		w = watched.Writer
	}
	file, ok := w.(*os.File)
	return ok && isatty.IsTerminal(file.Fd()) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb" &&
		(runtime.GOOS != "windows" || os.Getenv("WT_SESSION") != "")
}

// progressInterval is also how long work goes on before it counts as long.
const progressInterval = 2 * time.Second

// logWhileBusy logs what describe says, at intervals, until stop is called.
func logWhileBusy(log zerolog.Logger, describe func() string) (stop func()) {
	began, done := time.Now(), make(chan struct{})
	var logging sync.WaitGroup
	logging.Go(func() {
		ticker := time.NewTicker(progressInterval)
		defer ticker.Stop()
		for {
			select {
			case <-done:
				return
			case <-ticker.C:
				log.Info().Msgf("%s, after %v", describe(), time.Since(began).Round(time.Second))
			}
		}
	})
	return func() {
		close(done)
		logging.Wait()
	}
}
