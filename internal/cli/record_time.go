package cli

// timeLayout is RFC 3339 to the millisecond, as records are stamped.
const timeLayout = "2006-01-02T15:04:05.000Z07:00"
