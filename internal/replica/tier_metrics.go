package replica

import "github.com/prometheus/client_golang/prometheus"

var (
	localStartDesc  = prometheus.NewDesc("klamm_log_local_start_offset", "First offset of a tiered partition that is on this node's disk.", partitionLabels, nil)
	tieredBytesDesc = prometheus.NewDesc("klamm_tier_size_bytes", "Size in the tier of a partition led here.", partitionLabels, nil)
	lagBytesDesc    = prometheus.NewDesc("klamm_tier_upload_lag_bytes", "Size of the closed segments of a partition led here that are not wholly in the tier.", partitionLabels, nil)
	lagSegmentsDesc = prometheus.NewDesc("klamm_tier_upload_lag_segments", "The number of those segments.", partitionLabels, nil)
	failedDesc      = prometheus.NewDesc("klamm_tier_upload_retries_total", "Uploads that failed or were not recorded, and are tried again.", nil, nil)
	restoresDesc    = prometheus.NewDesc("klamm_replica_tier_restarts_total", "Times that a replica started its log again where the tier ends.", []string{"role"}, nil)

	tierDescs = []*prometheus.Desc{localStartDesc, tieredBytesDesc, lagBytesDesc, lagSegmentsDesc, failedDesc, restoresDesc}
)

func (p *Partition) collectTier(leads bool, gauge func(*prometheus.Desc, int64)) {
	c := p.currentCold()
	if !c.on {
		return
	}
	if gauge(localStartDesc, p.log.Offsets().Start); !leads {
		return
	}
	var bytes, segments int64
	for _, s := range p.log.Outlines(c.chain.End()) {
		if !s.Active {
			bytes, segments = bytes+s.Size, segments+1
		}
	}
	gauge(tieredBytesDesc, c.chain.Bytes())
	gauge(lagBytesDesc, bytes)
	gauge(lagSegmentsDesc, segments)
}
