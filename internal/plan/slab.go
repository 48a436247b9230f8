package plan

// slab cuts small slices from a larger allocation, which lives as long as any of them.
type slab[T any] struct{ free []T }

// room returns an empty slice, never nil, with exactly that capacity.
func (s *slab[T]) room(capacity, slabSize int) []T {
	if capacity > slabSize/8 {
		return make([]T, 0, capacity)
	}
	if capacity >= len(s.free) {
		s.free = make([]T, slabSize)
	}
	cut := s.free[:0:capacity]
	s.free = s.free[capacity:]
	return cut
}
