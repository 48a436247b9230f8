package process

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

func dieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }

// CPU is the user and system time that a running process has used, to 10 ms.
func (p *Process) CPU() (time.Duration, error) {
	_, used, err := readStat(fmt.Sprintf("/proc/%d/stat", p.PID()))
	return used, err
}

// ThreadCPU is the part of CPU used by the live threads whose names, cut to 15 bytes, contain part.
func (p *Process) ThreadCPU(part string) (total time.Duration, err error) {
	threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", p.PID()))
	for _, path := range threads {
		// A thread that cannot be read has ended since it was listed.
		if name, used, err := readStat(path); err == nil && strings.Contains(name, part) {
			total += used
		}
	}
	return total, err
}

func readStat(path string) (name string, used time.Duration, err error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return "", 0, err
	}
	// After the name, which may hold spaces, utime and stime are the 12th and 13th fields.
	_, stat, _ := strings.Cut(string(content), "(")
	end := strings.LastIndexByte(stat, ')')
	fields := strings.Fields(stat[end+1:])
	var user, system int64
	_, err = fmt.Sscan(fields[11]+" "+fields[12], &user, &system)
	return stat[:end], time.Duration(user+system) * 10 * time.Millisecond, err
}

// PeakMemory is the most bytes that a running process has had resident.
func (p *Process) PeakMemory() (int64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID()))
	if err != nil {
		return 0, err
	}
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	var kib int64
	_, err = fmt.Sscan(line, &kib)
	return kib << 10, err
}
