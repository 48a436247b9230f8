package engine

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"

	"github.com/garnish/garnish/internal/plan"
)

// home is a stream's folder under data-dir. It holds the checkpoints, and the instance's identity,
// by which a restart evicts its predecessor from the group and fences its transaction.
type home struct {
	dir      string
	identity string
	lock     *flock.Flock
}

func homeDir(dataDir, name string) string { return filepath.Join(dataDir, "streams", name) }

// openHome locks the stream's folder. A stream that stores nothing can do without it, at the price
// of a slower restart after a kill.
func openHome(dataDir string, p *plan.Plan) (*home, error) {
	h := &home{dir: homeDir(dataDir, p.Name)}
	err := errors.New("it is not set")
	if dataDir != "" {
		err = h.open()
	}
	if err == nil {
		return h, nil
	}
	h.close()
	stores := slices.ContainsFunc(p.Tables, func(use plan.TableUse) bool { return use.Persist || use.OnDisk })
	if stores || p.Properties.ExactlyOnce {
		return nil, fmt.Errorf("garnish.data-dir '%s' cannot be used: %w", dataDir, err)
	}
	return &home{identity: rand.Text()}, nil
}

func (h *home) acquire() error {
	if err := os.MkdirAll(filepath.Dir(h.dir), 0o750); err != nil {
		return err
	}
	// The lock lies beside the folder, so that the folder can be erased under it.
	h.lock = flock.New(h.dir + ".lock")
	locked, err := h.lock.TryLock()
	if err == nil && !locked {
		return errors.New("it is in use by another process; give each process a data-dir of its own")
	}
	return err
}

func (h *home) open() error {
	if err := h.acquire(); err != nil {
		return err
	}
	path := filepath.Join(h.dir, "identity")
	stored, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if h.identity = strings.TrimSpace(string(stored)); h.identity != "" {
		return nil
	}
	if err := os.MkdirAll(h.dir, 0o750); err != nil {
		return err
	}
	h.identity = rand.Text()
	return os.WriteFile(path, []byte(h.identity+"\n"), 0o600)
}

func (h *home) close() {
	if h != nil && h.lock != nil {
		_ = h.lock.Close() // the lock ends with the process at the latest
	}
}

// EraseCheckpoints removes all that a stream, which must not be running, keeps under dataDir.
func EraseCheckpoints(dataDir, name string) error {
	if name == "" || name != filepath.Base(name) || !filepath.IsLocal(name) || name == "." {
		return fmt.Errorf("'%s' is not a stream's name", name)
	}
	h := &home{dir: homeDir(dataDir, name)}
	defer h.close()
	if err := h.acquire(); err != nil {
		return fmt.Errorf("garnish.data-dir '%s' cannot be used: %w", dataDir, err)
	}
	return os.RemoveAll(h.dir)
}
