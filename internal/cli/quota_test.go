package cli

import "testing"

func TestQuotasAreSetAndDeleted(t *testing.T) {
	t.Parallel()
	admin := caller{shell: startShell(t)}
	admin.run("quota set user=alice --produce 1MB --consume 2MiB/s").shows("produce 1 MB/s").ok()
	admin.run("quota set client-id=app user=alice --request-time 12.5%").ok()
	admin.run("quota set default-user --mutations 5").ok()
	admin.run("quota set ip=192.0.2.7 --connections 20").ok()
	admin.run("quota list").shows("default-user - - - 5/s -", "ip=192.0.2.7 - - - - 20/s", "user=alice 1 MB/s 2.1 MB/s", "user=alice client-id=app - - 12.5%").ok()
	admin.run("quota list default-user --json").shows(`"user": null`, `"controller_mutation_rate": 5`).ok()

	admin.run("quota delete user=alice --produce").shows("Deleted 1 limit").ok()
	quotas := decodeOutput[[]clientQuota](admin.run("quota list user=alice --json"))
	if len(quotas) != 2 || len(quotas[0].Limits) != 1 || quotas[0].Limits["consumer_byte_rate"] != 2<<20 {
		t.Errorf("alice has %v", quotas)
	}
	admin.run("quota delete user=alice").ok()
	admin.run("quota delete user=alice").fails(exitFailure, "has no such limit")
	admin.run("quota list user=alice").shows("client-id=app").ok()
}
