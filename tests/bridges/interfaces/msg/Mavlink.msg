uint8 framing_status
uint8 len
uint8 compid
uint32 msgid
uint64[<=33] payload64
