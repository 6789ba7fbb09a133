package record

// unreadable is a position past the end of any payload, even with a few sizes added.
const unreadable = 1 << 40

// skipPlain moves a new scanner past the leading records that are well formed,
// numbered in order, within bounds, keyed if need be, and free of varints over
// three bytes. That is usually all of them, so this is the inner loop of a produce.
// It returns their greatest timestamp, and leaves the first other record to next.
func (s *scanner) skipPlain(base int64, bounds timeBounds, needKeys bool) (maxTimestamp int64) {
	maxTimestamp = NoTimestamp
	b, start, index := s.rest, uint64(0), uint64(0)
	for ; int64(index) < int64(s.count); index++ {
		// The numbers stay in zigzag form: twice a size, 1 for null, and otherwise odd
		// if negative.
		length, at := shortVarint(b, start)
		end := at + length>>1
		delta, at := shortVarint(b, at+1)
		timestamp := base + (int64(delta>>1) ^ -int64(delta&1))
		if length&1 != 0 || timestamp < bounds.earliest || timestamp > bounds.latest {
			break
		}
		number, at := shortVarint(b, at)
		if number != index<<1 {
			break
		}
		size, at := shortVarint(b, at)
		if size&1 != 0 && (size != 1 || needKeys) {
			break
		}
		size, at = shortVarint(b, at+size>>1)
		if size&1 != 0 && size != 1 {
			break
		}
		if at += size >> 1; at < uint64(len(b)) && b[at] == 0 {
			at++
		} else {
			at = skipPlainHeaders(b, at)
		}
		if at != end || end > uint64(len(b)) {
			break
		}
		start, maxTimestamp = end, max(maxTimestamp, timestamp)
	}
	s.rest, s.index = b[start:], int32(index)-1
	return maxTimestamp
}

// skipPlainHeaders returns the position after the headers whose count is at b[at],
// or unreadable.
func skipPlainHeaders(b []byte, at uint64) uint64 {
	count, at := shortVarint(b, at)
	if count&1 != 0 || count>>1 > maxHeaders {
		return unreadable
	}
	for range count >> 1 {
		var key, value uint64
		key, at = shortVarint(b, at)
		value, at = shortVarint(b, at+key>>1)
		if at += value >> 1; at > uint64(len(b)) || key&1 != 0 || value&1 != 0 && value != 1 {
			return unreadable
		}
	}
	return at
}

// shortVarint reads a varint of up to three bytes at b[at], and leaves it in zigzag
// form. After a longer one, or in b's last two bytes, the next position is unreadable.
func shortVarint(b []byte, at uint64) (u, next uint64) {
	if at+2 < uint64(len(b)) {
		if u = uint64(b[at]); u < 1<<7 {
			return u, at + 1
		}
		// Taking one from a byte clears the continuation bit of the byte before.
		if u += (uint64(b[at+1]) - 1) << 7; u < 1<<14 {
			return u, at + 2
		}
		if u += (uint64(b[at+2]) - 1) << 14; u < 1<<21 {
			return u, at + 3
		}
	}
	return 0, unreadable
}
