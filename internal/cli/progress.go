package cli

import (
	"os"
	"sync/atomic"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

const progressInterval = 200 * time.Millisecond

// progress draws a bar on a terminal, from its own goroutine, so that set never
// blocks. Work that ends within one interval draws nothing.
type progress struct {
	count atomic.Int64
	stop  chan struct{} // nil off a terminal
}

// newProgress takes -1 for a total that is not known.
func (e *environment) newProgress(label string, total int64) *progress {
	p := &progress{}
	if file, ok := e.stderr.(*os.File); !ok || !term.IsTerminal(int(file.Fd())) {
		return p
	}
	bar := progressbar.NewOptions64(total,
		progressbar.OptionSetWriter(e.stderr), progressbar.OptionSetDescription(label),
		progressbar.OptionShowCount(), progressbar.OptionSetSpinnerChangeInterval(0))
	p.stop = make(chan struct{})
	go func() {
		for ticks := time.Tick(progressInterval); ; {
			select {
			case <-ticks:
				_ = bar.Set64(p.count.Load())
			case <-p.stop:
				_ = bar.Clear()
				close(p.stop)
				return
			}
		}
	}()
	return p
}

func (p *progress) set(count int64) { p.count.Store(count) }

// close returns once the bar is off the screen.
func (p *progress) close() {
	if p.stop != nil {
		p.stop <- struct{}{}
		<-p.stop
	}
}

// drawn reports whether there is a terminal to draw on.
func (p *progress) drawn() bool { return p.stop != nil }
