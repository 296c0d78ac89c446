# The answer to one question. Branch on status; the text is for people. Values are SI.

uint8 OK=0               # safe to act on
uint8 AMBIGUOUS=1        # several things fit; they are listed, and a follow-up can choose
uint8 UNSURE=2           # a best guess, too weak to act on
uint8 STALE=3            # found, but last seen longer ago than max_age, or not in view for a grasp
uint8 NOT_FOUND=4
uint8 NOT_UNDERSTOOD=5
uint8 NO_DATA=6          # nothing has been mapped
uint8 NOT_READY=7        # ask again later
uint8 TIMEOUT=8
uint8 INVALID_REQUEST=9
uint8 FAILED=10

uint8 VERDICT_NONE=0     # not a yes/no question, or no answer to it
uint8 VERDICT_YES=1
uint8 VERDICT_NO=2

std_msgs/Header header   # when it was answered, and the frame of every position below
string question
uint8 status
string text
uint8 verdict
GroundedObject[] objects    # in the order asked; candidates best first
Measurement[] measurements  # the asked one first
string model_text           # a language model's own words; its numbers are not measured

# For the first object, when asked for; best first. Asking never moves the robot.
Grasp[] grasps                     # only when OK
Goal[] goals                       # only when OK or STALE; a STALE answer always asks for them
CollisionShape[] collision_shapes  # when grasps are asked for and the answer is OK
string no_grasp_reason             # why there is none
string no_goal_reason

geometry_msgs/Pose viewpoint       # left, right and nearer are as seen from here: x forward, y left, z up
builtin_interfaces/Time map_stamp  # of the newest fused frame
uint32 pending_keyframes           # views that had not been understood yet
bool up_is_estimated               # up came from a plane in view, not from TF
bool map_is_unconfirmed            # it was restored, and the camera's depth has yet to agree with it
