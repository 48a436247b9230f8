package service

import (
	"math"
	"time"
)

const (
	// wrongBlame is the odds at which a run of failed trials stops passing for bad luck.
	wrongBlame = 1e-9
	// maxUnluckyTrials ends the benefit of the doubt, however unreliable the service has been.
	maxUnluckyTrials = 60
	// rememberedTrials is roughly how many of the latest trials the estimate rests on.
	rememberedTrials = 200
	// forgetAfter is how long a service must give no cause for doubt to have a clean slate.
	forgetAfter = 5 * time.Minute
)

// chance estimates how often a trial fails by bad luck alone, from the trials of records that
// were answered in the end. An outage adds little to it, since the trials after one succeed.
type chance struct {
	failed, all float64
	doubtedAt   time.Time
}

// acquit takes in a record that had failed, and was answered after so many failed trials.
func (c *chance) acquit(failedTrials int) {
	c.doubt()
	c.failed += float64(failedTrials)
	c.all += float64(failedTrials + 1)
	if c.all > rememberedTrials {
		c.failed, c.all = c.failed/2, c.all/2
	}
}

// doubt notes a sign that the service is still unreliable.
func (c *chance) doubt() {
	c.forgetIfCalm()
	c.doubtedAt = time.Now()
}

// explains reports whether bad luck could account for so many failed trials of one record.
func (c *chance) explains(failedTrials int) bool {
	c.forgetIfCalm()
	// The half keeps a few lucky trials from passing for a service that never fails.
	odds := (c.failed + 0.5) / (c.all + 1)
	return c.all > 0 && failedTrials < maxUnluckyTrials && math.Pow(odds, float64(failedTrials)) > wrongBlame
}

func (c *chance) forgetIfCalm() {
	if time.Since(c.doubtedAt) > forgetAfter {
		c.failed, c.all = 0, 0
	}
}
