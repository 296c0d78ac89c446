# Whether the query node can answer now.

std_msgs/Header header  # of the last map change that it took in
uint8 status            # Answer.OK, or the status that a question would be refused with
string text             # why it would be
uint32 pending_keyframes
