package engine

import (
	"bytes"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/garnish/garnish/internal/kafka"
	"github.com/garnish/garnish/internal/offsets"
	"github.com/garnish/garnish/internal/topics"
)

// A chunk ends at whichever of these comes first.
const chunkRecords, chunkBytes = 256, 256 << 10

// recordQueue holds one partition's fetched records for its task, pauses the partition when asked
// to, and knows how far behind the task is. It is safe for concurrent use.
type recordQueue struct {
	consumer  *kgo.Client
	partition offsets.Partition
	memory    *stageMemory
	// end is the first offset that is not to be processed.
	end int64
	fed chan struct{}

	mu     sync.Mutex
	chunks []chunk
	// queued is the size of the chunks.
	queued     int64
	watermarks []watermark
	// resume is the committed position, which may lie inside a split array.
	resume         topics.Position
	paused, closed bool
	queueState
}

// queueState is how far a task has got.
type queueState struct {
	// positioned says that Kafka has given the committed offset.
	positioned bool
	// next is the offset after the last one fetched; negative while it is unknown.
	next int64
	// held is the size of the records that are fetched and not written.
	held int64
	// unfetched says that the partition is known to have records from next on.
	unfetched bool
	// moved is when the task last wrote, or fell behind.
	moved time.Time
	// oldest is about the timestamp of the oldest record that is not written; zero if it is unknown.
	oldest time.Time
}

func (s queueState) atRest() bool { return s.positioned && s.held == 0 }
func (s queueState) behind() bool { return s.held > 0 || s.unfetched }

// chunk is a run of records from one fetch.
type chunk struct {
	records []*kgo.Record
	bytes   int64
	// fetched is when they were; known is when a high watermark first showed that they exist.
	fetched, known time.Time
	// written counts the units of the first record that an earlier task has written.
	written int
}

// watermark says that the partition reached to end at that time. A backlog is known all at once,
// so miss-wait delays it once, and not once a fetch.
type watermark struct {
	end int64
	at  time.Time
}

func newRecordQueue(consumer *kgo.Client, partition offsets.Partition, memory *stageMemory, end int64) *recordQueue {
	return &recordQueue{consumer: consumer, partition: partition, memory: memory, end: end, fed: make(chan struct{}, 1), queueState: queueState{next: -1}}
}

func (q *recordQueue) state() queueState {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.queueState
}

// position gives the queue its committed position, before the first fetch.
func (q *recordQueue) position(committed topics.Position) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.resume, q.next, q.positioned = committed, committed.Offset, true
}

// observe notes what Kafka says of a partition that brings no records: its first offset, and whether
// it has any to fetch. It does nothing, and reports false, if records have come since next.
func (q *recordQueue) observe(next, start int64, unfetched bool) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.next != next || q.held > 0 {
		return false
	}
	if unfetched = unfetched && next < q.end; unfetched && !q.unfetched {
		q.moved, q.oldest = time.Now(), time.Time{}
	}
	q.next, q.unfetched = max(next, start), unfetched
	return true
}

// add queues fetched records, and returns the offset that was expected first. It never blocks.
func (q *recordQueue) add(fetched kgo.FetchPartition, now time.Time) (expected int64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	records := fetched.Records
	if !q.behind() {
		q.moved = now
	}
	if q.held == 0 {
		q.oldest = records[0].Timestamp
	}
	expected, q.next = q.next, records[len(records)-1].Offset+1
	if q.unfetched = q.next < min(fetched.LastStableOffset, q.end); q.closed {
		return expected
	}
	if q.next > q.end {
		records = slices.DeleteFunc(records, func(in *kgo.Record) bool { return in.Offset >= q.end })
		q.setPaused(true)
	}
	if q.memory.waits || now.Sub(q.moved) > stallLimit {
		detach(records)
	}
	if n := len(q.watermarks); n == 0 || q.watermarks[n-1].end < fetched.HighWatermark {
		q.watermarks = append(q.watermarks, watermark{fetched.HighWatermark, now})
	}
	for len(records) > 0 {
		next := q.cut(records, now)
		q.chunks, records = append(q.chunks, next), records[len(next.records):]
		q.queued, q.held = q.queued+next.bytes, q.held+next.bytes
		q.memory.input.Add(next.bytes)
	}
	wake(q.fed)
	return expected
}

// cut returns the first chunk of the records.
func (q *recordQueue) cut(records []*kgo.Record, now time.Time) chunk {
	first, n := chunk{fetched: now}, 0
	for ; n < min(len(records), chunkRecords) && first.bytes < chunkBytes; n++ {
		first.bytes += kafka.RecordBytes(records[n])
	}
	for len(q.watermarks) > 1 && q.watermarks[0].end <= records[n-1].Offset {
		q.watermarks = q.watermarks[1:]
	}
	first.records, first.known = records[:n], q.watermarks[0].at
	if records[0].Offset == q.resume.Offset {
		first.written = q.resume.Elements
	}
	return first
}

// detach copies records that may stay for long. Uncompressed ones lie in the broker's response,
// and would keep all of it in memory, with the other partitions' records.
func detach(records []*kgo.Record) {
	for _, in := range records {
		if in.Attrs.CompressionType() == 0 {
			in.Key, in.Value = bytes.Clone(in.Key), bytes.Clone(in.Value)
			for i := range in.Headers {
				in.Headers[i].Value = bytes.Clone(in.Headers[i].Value)
			}
		}
	}
}

// take waits for the next chunk, until ctx ends.
func (q *recordQueue) take(ctx context.Context) (chunk, bool) {
	for ctx.Err() == nil {
		q.mu.Lock()
		if len(q.chunks) > 0 {
			next := q.chunks[0]
			q.chunks[0], q.chunks = chunk{}, q.chunks[1:]
			q.queued -= next.bytes
			q.resumeIfRoom()
			q.mu.Unlock()
			return next, true
		}
		q.mu.Unlock()
		select {
		case <-q.fed:
		case <-ctx.Done():
		}
	}
	return chunk{}, false
}

// advance notes a write. next is the timestamp of the first record that it left, or of the last that
// it took, and bytes the size of the chunk that it ended, or 0.
func (q *recordQueue) advance(next time.Time, bytes int64) {
	q.mu.Lock()
	if q.held, q.moved, q.oldest = q.held-bytes, time.Now(), next; len(q.chunks) > 0 && q.held == q.queued {
		q.oldest = q.chunks[0].records[0].Timestamp
	}
	q.resumeIfRoom()
	q.mu.Unlock()
	if bytes > 0 {
		q.memory.input.Release(bytes)
	}
}

// above reports whether the queue has more than that many quarters of what it may. Records in
// progress count against its share, or those behind a slow one could take the whole stage's.
func (q *recordQueue) above(quarters int64) bool {
	return q.queued > q.memory.queueLimit()*quarters/4 || q.held > q.memory.queueShare()*quarters/4
}

func (q *recordQueue) full() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.above(4)
}

// pauseIfFull pauses the partition until the task has taken enough from the queue.
func (q *recordQueue) pauseIfFull() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.above(4) {
		q.setPaused(true)
	}
}

func (q *recordQueue) resumeIfRoom() {
	if q.paused && !q.above(3) && q.next <= q.end {
		q.setPaused(false)
	}
}

func (q *recordQueue) setPaused(paused bool) {
	if q.paused == paused {
		return
	}
	q.paused = paused
	if self := (map[string][]int32{q.partition.Topic: {q.partition.ID}}); paused {
		q.consumer.PauseFetchPartitions(self)
	} else {
		q.consumer.ResumeFetchPartitions(self)
	}
}

// close drops what was not written. It also resumes the partition, as a pause would outlast a
// hand-over and stall the next task.
func (q *recordQueue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.memory.input.Release(q.held)
	q.chunks, q.queued, q.held, q.closed = nil, 0, 0, true
	q.setPaused(false)
}
