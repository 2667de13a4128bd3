"""What each script of examples/ prints, as CSV."""

EXAMPLES = {
    "orders": """\
id,customer,status,amount
1,Alder Cafe,paid,120.00
2,Birch Books,new,35.50
4,Dune Dairy,new,9.99
id,customer,status,amount,_change_action,_transaction_id,_file_offset
1,Alder Cafe,new,120.00,INSERT,1,1
2,Birch Books,new,35.50,INSERT,1,2
3,Cedar Cycles,new,78.25,INSERT,1,3
1,Alder Cafe,new,120.00,UPDATE_BEFORE,1,4
1,Alder Cafe,paid,120.00,UPDATE_AFTER,1,5
3,Cedar Cycles,new,78.25,DELETE,1,6
4,Dune Dairy,new,9.99,INSERT,1,7
""",
    "wide_table": """\
sku,name,price,warehouse,on_hand
A-100,Kettle,24.00,north,9
B-200,Toaster,27.90,south,5
C-300,Blender,48.00,north,7
""",
    "chain": """\
customer,sales,total
alder cafe,1,100.00
birch books,3,77.50
""",
}
