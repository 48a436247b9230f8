package table

import (
	"bytes"
	"net/netip"
	"slices"
	"sync/atomic"
	"unsafe"
)

// lengthSet has the lengths that the rows' prefixes come in, longest first. The longest match is
// an exact look-up at each of them, so cidr and prefix tables need no structure of their own, and
// get the same ordering, deletes and checkpoints as the others.
type lengthSet struct {
	descending atomic.Pointer[[]int]
}

func (s *lengthSet) all() []int {
	if lengths := s.descending.Load(); lengths != nil {
		return *lengths
	}
	return nil
}

func (s *lengthSet) add(length int) {
	lengths := s.all()
	if at, found := slices.BinarySearchFunc(lengths, length, func(a, b int) int { return b - a }); !found {
		grown := slices.Insert(slices.Clone(lengths), at, length)
		s.descending.Store(&grown)
	}
}

// parseNetwork reads a network or a bare address. IPv4-mapped ones count as IPv4.
func parseNetwork(text []byte) (netip.Prefix, bool) {
	if bytes.IndexByte(text, '/') < 0 {
		// No copy: the error, which is all that could keep the string, is dropped.
		address, err := netip.ParseAddr(unsafe.String(unsafe.SliceData(text), len(text)))
		address = address.Unmap()
		return netip.PrefixFrom(address, address.BitLen()), err == nil
	}
	network, err := netip.ParsePrefix(string(text))
	const mappedBits = 128 - 32
	if network.Addr().Is4In6() && network.Bits() >= mappedBits {
		network = netip.PrefixFrom(network.Addr().Unmap(), network.Bits()-mappedBits)
	}
	return network, err == nil
}

// appendNetwork appends the key of the address's network of that many bits: the count, then the
// 4 or 16 bytes of its first address.
func appendNetwork(dst []byte, address netip.Addr, bits int) []byte {
	first := netip.PrefixFrom(address, bits).Masked().Addr().As16()
	return append(append(dst, byte(bits)), first[16-address.BitLen()/8:]...)
}

// ipv6Lengths is added to the lengths of IPv6 networks, so that one set serves both families.
const ipv6Lengths = 33

func (t *Table) noteLength(key []byte) {
	switch {
	case t.rules.Match == MatchPrefix:
		t.lengths.add(len(key))
	case t.rules.Match == MatchCIDR && len(key) > 1+4:
		t.lengths.add(ipv6Lengths + int(key[0]))
	case t.rules.Match == MatchCIDR:
		t.lengths.add(int(key[0]))
	}
}

// match appends to dst, as scratch space, and returns the row that the key matches.
func (t *Table) match(dst, key []byte) (scratch []byte, found stored, ok bool, err error) {
	switch t.rules.Match {
	case MatchPrefix:
		return t.matchPrefix(dst, key)
	case MatchCIDR:
		return t.matchNetwork(dst, key)
	}
	return t.matchExact(dst, key)
}

func (t *Table) matchExact(dst, key []byte) (scratch []byte, found stored, ok bool, err error) {
	scratch, err = t.store.read(dst, key)
	if len(scratch) == len(dst) {
		return dst, nil, false, err
	}
	found = scratch[len(dst):]
	return scratch[:len(dst)], found, rowKind(found[0]) == present, nil
}

func (t *Table) matchPrefix(dst, key []byte) (scratch []byte, found stored, ok bool, err error) {
	for _, length := range t.lengths.all() {
		if length > len(key) {
			continue
		}
		if dst, found, ok, err = t.matchExact(dst, key[:length]); ok || err != nil {
			break
		}
	}
	return dst, found, ok, err
}

func (t *Table) matchNetwork(dst, key []byte) (scratch []byte, found stored, ok bool, err error) {
	network, valid := parseNetwork(key)
	if !valid {
		return dst, nil, false, nil
	}
	start := len(dst)
	for _, bits := range t.lengths.all() {
		if network.Addr().Is6() {
			bits -= ipv6Lengths
		}
		if bits < 0 || bits > network.Bits() {
			continue
		}
		dst = appendNetwork(dst[:start], network.Addr(), bits)
		if dst, found, ok, err = t.matchExact(dst, dst[start:]); ok || err != nil {
			break
		}
	}
	return dst[:start], found, ok, err
}
