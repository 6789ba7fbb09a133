//go:build integration

package integration

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestHTTPSinkWaitsForABusyServiceAndSetsABadRecordAside(t *testing.T) {
	const total, bad = 500, 123
	var mu sync.Mutex
	var taken, want []int
	requests := 0
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		var batch []int
		switch requests++; {
		case requests == 3:
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusServiceUnavailable)
		case r.URL.Path != "/events/orders" || json.NewDecoder(r.Body).Decode(&batch) != nil || slices.Contains(batch, bad):
			w.WriteHeader(http.StatusBadRequest)
		default:
			taken = append(taken, batch...)
		}
	}))
	defer service.Close()
	brokers := startNode(t)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	client, err := kgo.NewClient(kgo.SeedBrokers(brokers))
	must(t, err)
	defer client.Close()
	_, err = kadm.NewClient(client).CreateTopic(ctx, 1, 1, nil, "orders")
	must(t, err)
	var records []*kgo.Record
	for i := range total {
		if records = append(records, &kgo.Record{Topic: "orders", Value: fmt.Append(nil, i)}); i != bad {
			want = append(want, i)
		}
	}
	must(t, client.ProduceSync(ctx, records...).FirstErr())

	worker := startStandalone(t, brokers, "")
	worker.run(t, "hook", 1, map[string]string{
		"connector.class": "HttpSinkConnector", "topics": "orders", "http.api.url": service.URL + "/events/${topic}",
		"value.converter": "org.apache.kafka.connect.json.JsonConverter", "value.converter.schemas.enable": "false",
		"key.converter": "org.apache.kafka.connect.storage.StringConverter", "request.body.format": "json", "batch.max.size": "100",
		"errors.tolerance": "all", "errors.deadletterqueue.topic.name": "hook-rejects", "errors.deadletterqueue.topic.replication.factor": "1",
	})
	worker.await(t, func() error {
		mu.Lock()
		defer mu.Unlock()
		if !slices.Equal(taken, want) {
			return fmt.Errorf("the service has %v", taken)
		}
		return nil
	})
	client.AddConsumeTopics("hook-rejects")
	fetches := client.PollFetches(ctx)
	must(t, fetches.Err())
	if letters := fetches.Records(); len(letters) != 1 || string(letters[0].Value) != fmt.Sprint(bad) {
		t.Errorf("the dead letters are %v", letters)
	}
}
