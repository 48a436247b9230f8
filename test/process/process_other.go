//go:build !linux

package process

import (
	"errors"
	"syscall"
	"time"
)

var errLinuxOnly = errors.New("CPU and memory are measured on Linux only")

func dieWithParent() *syscall.SysProcAttr { return nil }

// CPU needs Linux.
func (p *Process) CPU() (time.Duration, error) { return 0, errLinuxOnly }

// ThreadCPU needs Linux.
func (p *Process) ThreadCPU(string) (time.Duration, error) { return 0, errLinuxOnly }

// PeakMemory needs Linux.
func (p *Process) PeakMemory() (int64, error) { return 0, errLinuxOnly }
