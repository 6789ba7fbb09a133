// Package streams is Kafka Streams for Go.
package streams
