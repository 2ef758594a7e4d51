-- Changes whenever the data may have. The snapshot moves when a transaction that
-- wrote ends. A crash, which a pooler can hide, empties unlogged tables without
-- moving it, but resets the statistics. Nothing here moves with a foreign table,
-- so the answer is always new if one is a partition or inherits.
SELECT concat_ws(' ', pg_current_snapshot(), pg_last_wal_replay_lsn(),
    pg_postmaster_start_time(), pg_stat_get_bgwriter_stat_reset_time(),
    (SELECT gen_random_uuid() FROM pg_foreign_table JOIN pg_inherits ON inhrelid = ftrelid LIMIT 1))
